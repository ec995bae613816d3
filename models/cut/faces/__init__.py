"""Facial features drawn from templates: eyes, muzzles and portraits. Points are complex numbers x + yj."""
