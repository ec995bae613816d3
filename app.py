"""Launch the studio, also as a Hugging Face Space."""

from studio.server import serve_studio

if __name__ == "__main__":
    serve_studio()
