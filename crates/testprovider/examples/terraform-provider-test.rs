//! The test provider's executable. The crate's documentation describes it.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    testprovider::serve_plugin().await
}
