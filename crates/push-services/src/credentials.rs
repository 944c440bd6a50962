//! Reads a private key as editors and clipboards leave it.

use tidings_reload::text;

/// Returns the key in DER. The parser's own error is left out, because it may quote the key.
pub fn private_key(file: &[u8]) -> Result<Vec<u8>, String> {
    let blocks = pem::parse_many(text(file)?).map_err(|_| "its PEM is damaged")?;
    let key = blocks.into_iter().find(|block| block.tag().ends_with("PRIVATE KEY"));
    Ok(key.ok_or("it holds no PEM private key")?.into_contents())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_survives_an_editor() {
        let clean = pem::encode(&pem::Pem::new("PRIVATE KEY", [7; 100])).replace('\r', "");
        let saved = format!("\u{feff}  {}", clean.replace('\n', " \t\r\n\r\n  "));
        assert_eq!(private_key(saved.as_bytes()), Ok(vec![7; 100]));

        let utf16: Vec<_> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(private_key(&utf16).unwrap_err().contains("UTF-8"));
        let public = clean.replace("PRIVATE", "PUBLIC");
        assert!(private_key(public.as_bytes()).unwrap_err().contains("no PEM private key"));
    }
}
