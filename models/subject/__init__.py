"""Salient object detection on DINOv2 features: the subject's matte, category, body parts and part outlines."""
