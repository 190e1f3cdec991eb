"""Networks, and the stack of draws that every model is."""
