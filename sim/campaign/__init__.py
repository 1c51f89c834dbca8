"""The simulations behind `hwres campaign`."""
