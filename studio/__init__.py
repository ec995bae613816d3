"""The user interfaces: the Gradio web studio, its HTTP API, the user-study server and the command line."""
