//! Frames of telemetry. Start with [`beacon_core::wire::Frame`].

pub mod wire {
    use bytes::Bytes;

    pub struct Frame(pub Bytes);

    impl Frame {
        pub fn reading(value: i64) -> Self {
            Frame(Bytes::copy_from_slice(itoa::Buffer::new().format(value).as_bytes()))
        }
    }
}
