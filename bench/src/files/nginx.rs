//! nginx as a server of static files.

use std::{fs, path::Path};

use anyhow::Result;

use crate::peers::{Bench, External};

/// It runs as one process, which works as a single worker does, and leaves none behind when killed.
pub async fn start(program: &Path, root: &Path, bench: &Bench<'_>) -> Result<External> {
    let nginx = External::reserve(bench)?;
    let (port, root, prefix) = (nginx.port, fs::canonicalize(root)?, nginx.folder.path());
    let config = format!(
        "daemon off;
        master_process off;
        pid nginx.pid;
        events {{ worker_connections 1024; }}
        http {{
            sendfile on;
            tcp_nopush on;
            access_log off;
            keepalive_requests 1000000000;
            default_type application/octet-stream;
            client_body_temp_path temp;
            fastcgi_temp_path temp;
            proxy_temp_path temp;
            scgi_temp_path temp;
            uwsgi_temp_path temp;
            server {{ listen 127.0.0.1:{port}; root {root:?}; }}
        }}"
    );
    fs::write(prefix.join("nginx.conf"), config)?;
    let mut line = vec![program.into(), "-p".into(), prefix.into()];
    line.extend(["-c", "nginx.conf", "-e", "stderr"].map(Into::into));
    nginx.start(line).await
}
