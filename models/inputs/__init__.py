"""Job inputs that are built on `Picture`: masks, their pairing with images, native-depth images and test cases."""
