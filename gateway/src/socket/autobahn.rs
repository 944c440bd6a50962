//! The Autobahn cases, against the real socket with an echo behind it.

use std::collections::BTreeMap;

use serde_json::Value;
use tokio::{net::TcpListener, process::Command};

use super::*;

async fn echo(mut socket: Socket) {
    let end = loop {
        let (text, binary) =
            (|text: &str| (Data::Text, text.into()), |bytes: &[u8]| (Data::Binary, bytes.to_vec()));
        let received = async {
            poll_fn(|cx| socket.poll_flush(cx)).await?;
            poll_fn(|cx| socket.poll_read_as(cx, text, binary)).await
        };
        match received.await {
            Ok(Received::Request((kind, bytes), _)) => {
                framing::write(&mut socket.output, OpCode::Data(kind), &bytes)
            }
            Ok(_) => {}
            Err(end) => break end,
        }
    };
    socket.end(end).await;
}

#[tokio::test]
#[ignore = "needs kosoku"]
async fn every_case_passes_but_those_above_the_limit_of_size() {
    let kosoku = std::env::var("TIDINGS_TEST_KOSOKU").expect("tests/run sets TIDINGS_TEST_KOSOKU");
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, reports) = (listener.local_addr().unwrap(), tempfile::tempdir().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            tokio_tungstenite::accept_async(&mut stream).await.unwrap();
            tokio::spawn(echo(Socket::new(Box::new(stream))));
        }
    });
    // These two groups are about compression, which is not offered.
    let mut run = Command::new(kosoku);
    run.args(["-x", "12.*", "-x", "13.*", "-p", "4", "-o"]).arg(reports.path());
    run.arg(address.to_string()).output().await.unwrap();

    let index = std::fs::read(reports.path().join("index.json")).unwrap();
    let agents: BTreeMap<String, BTreeMap<String, Value>> = serde_json::from_slice(&index).unwrap();
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    for (case, result) in agents.values().flatten() {
        let verdict = match (&result["behavior"], result["behaviorClose"].as_str()) {
            _ if case.starts_with("9.") && result["remoteCloseCode"] == 1009 => "too large",
            (behavior, Some("OK" | "INFORMATIONAL")) => behavior.as_str().unwrap(),
            _ => "closed wrongly",
        };
        verdicts.entry(verdict).or_default().push(case);
    }
    let counts: Vec<_> = verdicts.iter().map(|(verdict, cases)| (*verdict, cases.len())).collect();
    let expected = [("INFORMATIONAL", 3), ("NON-STRICT", 4), ("OK", 254), ("too large", 40)];
    assert_eq!(counts, expected, "{verdicts:?}");
}
