"""What a project adds to the contract, from the folder that its settings name."""
