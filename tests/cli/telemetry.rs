//! Span export to an OTLP collector. Run with `--features opentelemetry`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use testsupport::Sandbox;

/// Sends the body of one OTLP request to `bodies`, then responds with 200.
fn serve_request(mut stream: TcpStream, bodies: &mpsc::Sender<Vec<u8>>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    assert!(head[0].starts_with("POST /v1/traces "));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    bodies.send(body).unwrap();
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
}

#[test]
fn spans_name_operations_and_contain_no_values() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::from_directory("examples/quickstart")
        .with_env("OTEL_TRACES_EXPORTER", "otlp")
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", listener.local_addr().unwrap()))
        .with_env("TRACEPARENT", &format!("00-{}-{}-01", "41".repeat(16), "42".repeat(8)));
    let (sender, bodies) = mpsc::channel();
    std::thread::spawn(move || {
        listener.incoming().for_each(|stream| serve_request(stream.unwrap(), &sender))
    });
    assert_eq!(sandbox.run_cairn("apply --auto-approve --var release=canary").assert_success().stderr, "");
    let received = String::from_utf8_lossy(&bodies.try_iter().flatten().collect::<Vec<_>>()).into_owned();
    let inherited_trace = "A".repeat(16);
    for text in
        ["cairn apply", "plan", "stack.service.component.app", "create terraform_data", &inherited_trace]
    {
        assert!(received.contains(text), "no {text} in {received}");
    }
    assert!(!received.contains("canary"));
}
