fn main() {
    downbeat_steps::serve_if_worker();
}
