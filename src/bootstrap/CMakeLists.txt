# The bootstrap layer.
