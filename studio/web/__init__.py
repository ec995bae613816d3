"""Infrastructure shared by the tabs and the HTTP API: components, sessions, model cache, middleware and theme."""
