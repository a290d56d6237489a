"""The order, the feedback levels and the loops: what `specs/protocol.md` lays down."""
