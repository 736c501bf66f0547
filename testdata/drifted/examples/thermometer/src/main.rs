use beacon_core::wire::Frame;

fn main() {
    beacon_host::send(&Frame::reading(21));
}
