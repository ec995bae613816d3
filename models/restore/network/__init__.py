"""The restoration network, which refines the blended patch matches."""
