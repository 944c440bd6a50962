//! The URLs of files, and what they answer.

use serde_json::json;

use super::{MIB, assert_serves, create, fetch, http, noise, put, send, share, start, with_urls};
use crate::{
    conversations::{Chat, login},
    support::eventually,
};

#[test]
fn any_range_is_served_and_a_cached_copy_is_checked() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let (chat, bytes) = (Chat::group(&mut alice, &[]), noise(9 * MIB));
    let file = share(&server, &mut alice, &chat, &bytes);
    let get = |headers: &[(&str, &str)]| http(&server, "GET", &file["url"], headers, b"");
    assert_serves(&server, &file, &bytes);
    for (first, last) in
        [(0, 0), (4 * MIB - 1, 4 * MIB), (MIB + 7, 8 * MIB + 7), (9 * MIB - 1, 9 * MIB - 1)]
    {
        let part = get(&[("Range", &format!("bytes={first}-{last}"))]);
        assert_eq!(
            (part.status, part.header("content-range")),
            (206, &*format!("bytes {first}-{last}/{}", 9 * MIB))
        );
        assert!(part.bytes == bytes[first..=last], "{first}-{last}");
    }
    let beyond = get(&[("Range", "bytes=9437184-")]);
    assert_eq!((beyond.status, beyond.header("content-range")), (416, "bytes */9437184"));

    let head = http(&server, "HEAD", &file["url"], &[], b"");
    let headers = ["content-length", "accept-ranges", "cache-control", "connection"]
        .map(|name| head.header(name));
    assert_eq!(headers, ["9437184", "bytes", "private, no-cache", ""]);
    let cached = [("If-None-Match", head.header("etag"))];
    assert_eq!(get(&cached).status, 304);
    chat.delete(&mut alice, 1);
    let gone = get(&cached);
    assert_eq!((gone.status, gone.header("connection")), (404, "close"));
}

#[test]
fn a_url_works_only_as_it_was_given_and_only_for_a_while() {
    let server = start("--file-url-lifetime 4s");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let [other, file] =
        ["other", "mine"].map(|text| share(&server, &mut alice, &chat, text.as_bytes()));
    assert_serves(&server, &file, b"mine");
    let [url, id, other] =
        [&file["url"], &file["attachment"], &other["attachment"]].map(|one| one.as_str().unwrap());
    for wrong in [
        url.replace(id, other),
        url.replace(&format!("{id}/1"), &format!("{id}/2")),
        url.replace("/files/", "/thumbnails/"),
        url.replace("/files/", "/uploads/"),
        url[..url.len() - 1].to_owned(),
        format!("/v1/avatars/{id}"),
        "/v1/files/%00/..".to_owned(),
    ] {
        fetch(&server, &json!(wrong)).assert_error(404, "not_found", "");
    }
    eventually("the URL expires", || fetch(&server, &file["url"]).status == 403);
    assert_serves(&server, &with_urls(&mut alice, file.clone()), b"mine");
    assert!(!server.output().contains(url.rsplit('.').next().unwrap()));
}

#[test]
fn only_media_is_served_for_display_and_a_name_stays_text() {
    let server = start("");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let mut serve = |fields| {
        let upload = chat.ok(&mut alice, "attachment.create", fields);
        put(&server, &upload, b"<script>");
        let file = send(&mut alice, &chat, &upload);
        with_urls(&mut alice, file)["url"].take()
    };
    for claim in
        ["text/html", "image/svg+xml", "text/javascript", "application/pdf", "text/css", ""]
    {
        let served =
            fetch(&server, &serve(json!({"name": "x.html", "size": 8, "content_type": claim})));
        assert_eq!(served.header("content-type"), "application/octet-stream");
        assert_eq!(served.header("x-content-type-options"), "nosniff");
        assert!(served.header("content-disposition").starts_with("attachment;"));
        assert!(served.header("content-security-policy").contains("sandbox"));
    }
    let url = serve(
        json!({"name": "../я\";\r\nSet-Cookie: a.webm", "size": 8, "content_type": "video/webm;x=,text/html"}),
    );
    let served = fetch(&server, &url);
    assert_eq!((served.header("content-type"), served.header("set-cookie")), ("video/webm", ""));
    let names = r#"filename="______Set-Cookie_ a.webm"; filename*=UTF-8''_%D1%8F_%3B__Set-Cookie_%20a.webm"#;
    assert_eq!(served.header("content-disposition"), format!("inline; {names}"));
    let saved = fetch(&server, &json!(format!("{}?download", url.as_str().unwrap())));
    assert_eq!(saved.header("content-disposition"), format!("attachment; {names}"));
}

#[test]
fn a_page_of_an_allowed_origin_can_upload_and_read_the_answer() {
    let server = start("--allowed-origins https://app.example.com");
    let [mut alice] = login(&server, ["alice"]);
    let chat = Chat::group(&mut alice, &[]);
    let url = &create(&mut alice, &chat, "", 2)["upload_url"];
    let from = |origin, method, body| {
        http(
            &server,
            method,
            url,
            &[("Origin", origin), ("Access-Control-Request-Method", "PUT")],
            body,
        )
    };
    assert!(
        from("https://app.example.com", "OPTIONS", b"")
            .header("access-control-allow-methods")
            .contains("PATCH")
    );
    for (body, status) in [(&b"x"[..], 400), (b"ok", 200)] {
        let answer = from("https://app.example.com", "PUT", body);
        assert_eq!((answer.status, answer.header("access-control-allow-origin")), (status, "*"));
    }
    let foreign = from("https://other.example.com", "OPTIONS", b"");
    assert_eq!((foreign.status, foreign.header("access-control-allow-origin")), (403, ""));
}
