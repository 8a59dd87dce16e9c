//! Tests of the protocol that need no server.
