"""File writers and screen previews of a finished paper-cut."""
