//! Writes the answer to a request.

use tidings_api::Answer;
use tidings_protocol::{
    Json,
    frame::{self, Frame, encode},
};

use crate::{metrics::Metrics, socket::Socket};

/// A request without a reference is answered only if it failed. Returns whether a frame was written.
pub fn reply(
    metrics: &Metrics,
    socket: &mut Socket,
    reference: Option<Json>,
    answer: Answer,
) -> bool {
    let frame = match answer {
        Ok(answer) => reference.map(|reference| frame::ok(&reference, &answer)),
        Err(error) => {
            metrics.count_error(&error);
            Some(encode(&Frame::error(reference, error)))
        }
    };
    frame.map(|frame| socket.write(&frame)).is_some()
}
