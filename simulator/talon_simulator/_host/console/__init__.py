"""The host-scoped side of a Sovereign: host features, their routes and the services they use."""
