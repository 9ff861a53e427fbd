"""Models, media and bindings that tests in several folders share."""
