"""What a sender needs to know about an integration, with a made-up sample that loads."""
