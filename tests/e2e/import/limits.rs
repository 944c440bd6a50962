//! What a server has no room for.

use serde_json::json;

use super::*;

#[test]
fn a_user_who_is_in_too_many_groups_is_reported_and_not_counted() {
    let server = Deployment::unlimited("");
    let open = |number: u32| {
        with(group(&number.to_string(), &["bob"]), json!({"join": "open", "history": "all"}))
    };
    let records = Vec::from_iter((0..1001).map(open));
    attempt(&server, &records, "--dry-run").assert_failed(1, "\"bob\" has no room for this group");
    let totals = attempt(&server, &records, "--skip-invalid --json").json();
    assert_eq!(json!([totals["members"]["new"], totals["errors"]]), json!([1000, 1]));

    // Only the server knows of the groups that earlier runs have brought.
    for _ in 0..2 {
        let totals = attempt(&server, &[open(2000)], "--skip-invalid --json").json();
        assert_eq!(totals["members"], json!({"found": 1, "new": 0, "present": 0}));
        assert!(totals["problems"][0]["message"].as_str().unwrap().contains("only invited"));
    }
}
