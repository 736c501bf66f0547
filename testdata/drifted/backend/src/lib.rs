use beacon_core::wire::Frame;

pub fn is_negative(frame: &Frame) -> bool {
    memchr::memchr(b'-', &frame.0).is_some()
}
