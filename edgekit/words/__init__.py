"""From a picture of Arabic words to their text, on the device's runtime."""
