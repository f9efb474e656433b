"""The notify stage: what people must hear of, and sending it."""
