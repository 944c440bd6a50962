use std::{fs, io::Write, os::fd::AsRawFd, path::Path};

use tempfile::NamedTempFile;

use crate::{Trigger::*, *};

const KEYS: KeySet = KeySet { label: "keys", name: "the keys" };

fn follow_file(reloader: &Reloader, path: &Path) -> Live<String> {
    let path = path.to_owned();
    reloader.follow(KEYS, move |inputs| inputs.text("--key-file", &path)).unwrap()
}

#[test]
fn a_file_is_loaded_once_two_polls_agree_or_at_sighup() {
    let (reloader, file) = (Reloader::default(), NamedTempFile::new().unwrap());
    fs::write(&file, "old").unwrap();
    let keys = follow_file(&reloader, file.path());
    for (text, trigger, expected) in [
        ("ne", Poll, "old\n"),
        ("new", Poll, "old\n"),
        ("new", Poll, "new\n"),
        ("\u{feff} one \r\n\r\n\ttwo\rthree", Sighup, "one\ntwo\nthree\n"),
    ] {
        fs::write(&file, text).unwrap();
        reloader.check(trigger);
        assert_eq!(*keys.get(), expected);
    }
}

#[test]
fn a_pipe_is_read_once() {
    let (reloader, (reader, mut writer)) = (Reloader::default(), std::io::pipe().unwrap());
    writer.write_all(b"key").unwrap();
    drop(writer);
    let keys = follow_file(&reloader, format!("/dev/fd/{}", reader.as_raw_fd()).as_ref());
    reloader.check(Sighup);
    assert_eq!(*keys.get(), "key\n");
}

#[test]
fn a_setting_may_move_to_another_flag_but_not_vanish() {
    let (reloader, file) = (Reloader::default(), NamedTempFile::new().unwrap());
    let path = file.path().to_owned();
    let settings = move |inputs: &mut Inputs| {
        let text = inputs.text("--config", &path)?;
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        Ok::<_, String>(pairs.map(|(flag, value)| (flag.into(), vec![value.into()])).collect())
    };
    reloader.follow_settings(KeySet { label: "settings", ..KEYS }, settings).unwrap();
    let load = |inputs: &mut Inputs| Ok::<_, String>([inputs.values("-a"), inputs.values("-b")]);
    let keys = reloader.follow(KEYS, load).unwrap();
    for (text, expected, failures) in
        [("-a 1", "1", 0), ("-b 2", "2", 0), ("-c 3", "2", 1), ("", "2", 1), ("-a 4", "4", 0)]
    {
        fs::write(&file, text).unwrap();
        reloader.check(Sighup);
        assert_eq!(keys.get().concat(), [expected]);
        assert_eq!(reloader.status().failures().count(), failures);
    }
}

#[test]
fn renewal_is_overdue_in_the_last_two_weeks_or_the_last_quarter() {
    const DAY: u64 = 86_400;
    for (lifetime, notice) in [(90 * DAY, 14 * DAY), (DAY, DAY / 4)] {
        let validity = Validity { not_before: DAY, not_after: DAY + lifetime };
        let start = validity.not_after - notice;
        assert_eq!([start, start + 1].map(|now| validity.is_overdue(now)), [false, true]);
    }
}
