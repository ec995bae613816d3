"""Feature extraction: the generator's paper logits, color edges, part boundaries, shading and line art."""
