"""What the zygote needs to import a target once and fork hosts from it."""
