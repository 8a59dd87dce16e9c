//! Just enough of the MySQL protocol to find the statements in what a client sends.

/// A packet that asks the server to close the connection.
pub(super) const QUIT: [u8; 5] = [1, 0, 0, 0, 0x01];
/// A packet that the server answers with a single one.
pub(super) const PING: [u8; 5] = [1, 0, 0, 0, 0x0e];

/// Three bytes of length, then the packet's number within its exchange.
pub(super) const HEADER: usize = 4;
const QUERY: u8 = 0x03;
/// Connector/J agrees on query attributes with MySQL, and then counts them ahead of each statement.
const QUERY_WITH_NO_ATTRIBUTES: [u8; 3] = [QUERY, 0, 1];
const PREPARE: u8 = 0x16;
/// A first packet of this length asks for TLS; a login is longer.
const TLS_REQUEST: usize = HEADER + 32;

pub(super) fn packet_length([low, middle, high, _]: [u8; HEADER]) -> usize {
    HEADER + u32::from_le_bytes([low, middle, high, 0]) as usize
}

/// A query that the connection which carried `packet` would take.
pub(super) fn query_like(packet: &[u8], sql: &str) -> Vec<u8> {
    let has_attributes = packet[HEADER..].starts_with(&QUERY_WITH_NO_ATTRIBUTES);
    let head = &QUERY_WITH_NO_ATTRIBUTES[..if has_attributes { 3 } else { 1 }];
    let length = u32::try_from(head.len() + sql.len()).expect("a short statement");
    [&length.to_le_bytes()[..], head, sql.as_bytes()].concat()
}

/// Cuts a stream into the pieces that are forwarded as one.
pub(super) struct Splitter {
    buffer: Vec<u8>,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Login,
    Commands,
    Opaque,
}

/// Bytes to forward, and the statement that they carry, if any.
pub(super) struct Piece {
    pub(super) bytes: Vec<u8>,
    pub(super) sql: Option<String>,
}

impl Splitter {
    pub(super) fn for_requests() -> Self {
        Self {
            buffer: Vec::new(),
            stage: Stage::Login,
        }
    }

    pub(super) fn opaque() -> Self {
        Self {
            buffer: Vec::new(),
            stage: Stage::Opaque,
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub(super) fn pop(&mut self) -> Option<Piece> {
        if self.stage == Stage::Opaque {
            let bytes = std::mem::take(&mut self.buffer);
            return (!bytes.is_empty()).then_some(Piece { bytes, sql: None });
        }
        let length = packet_length(*self.buffer.first_chunk()?);
        if self.buffer.len() < length {
            return None;
        }
        let bytes: Vec<u8> = self.buffer.drain(..length).collect();
        let starts_tls = self.stage == Stage::Login && length == TLS_REQUEST;
        self.stage = if starts_tls {
            Stage::Opaque
        } else {
            Stage::Commands
        };
        let sql = match bytes.as_slice() {
            [_, _, _, 0, QUERY, 0, 1, text @ ..] | [_, _, _, 0, QUERY | PREPARE, text @ ..] => {
                Some(String::from_utf8_lossy(text).into_owned())
            }
            _ => None,
        };
        Some(Piece { bytes, sql })
    }
}
