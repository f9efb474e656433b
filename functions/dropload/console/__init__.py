"""The web console: pages about loads, jobs and figures, and the actions that settle a failure."""
