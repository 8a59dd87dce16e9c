//! The library on real stores. Run these with `scripts/test`.
