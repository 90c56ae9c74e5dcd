# The OpenSHMEM API.
