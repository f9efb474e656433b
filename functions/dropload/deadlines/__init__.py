"""When files are expected, and which have not come. Each rule is a function of the config and the delivery log."""
