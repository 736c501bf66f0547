use beacon_core::wire::Frame;

pub fn send(frame: &Frame) {
    log::info!("sending {} bytes", frame.0.len());
}
