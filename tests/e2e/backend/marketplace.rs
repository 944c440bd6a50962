//! The marketplace example, with its own settings file.

#[path = "../../../examples/marketplace/main.rs"]
#[allow(dead_code, reason = "its `main` has the default addresses")]
mod example;

use crate::support::{Port, Setup, app::finish};

#[test]
fn the_marketplace_does_what_its_guide_says() {
    let shop = Port::reserve();
    let settings = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/marketplace/tidings.toml");
    // The harness needs its own key too.
    let api_keys = format!("{},{}", example::shop::API_KEY, crate::support::API_KEY);
    let setup = Setup::default()
        .without("TIDINGS_JWT_SECRET")
        .env("TIDINGS_API_KEY", &api_keys)
        .env("TIDINGS_CONFIG", settings);
    let setup = setup.flags(&format!(
        "--webhook-url http://{0}/webhook --before-send-url http://{0}/screen",
        shop.address
    ));
    let server = setup.flags("--before-send-timeout 40s").start();
    let addresses = example::Addresses {
        clients: server.address(),
        admin: server.admin_address(),
        shop: shop.address,
    };

    let mut printed = String::new();
    finish(example::story(addresses, |line| printed += &format!("{line}\n"))).unwrap();
    assert!(
        include_str!("../../../docs/marketplace.md").contains(&format!("```text\n{printed}```")),
        "{printed}"
    );
}

#[test]
fn the_guide_quotes_the_example() {
    let files = [
        include_str!("../../../examples/marketplace/shop.rs"),
        include_str!("../../../examples/marketplace/tidings.toml"),
    ];
    let trimmed = |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    for language in ["rust", "toml"] {
        for quoted in crate::docs::blocks("docs/marketplace.md", language) {
            assert!(files.iter().any(|file| trimmed(file).contains(&trimmed(&quoted))), "{quoted}");
        }
    }
}
