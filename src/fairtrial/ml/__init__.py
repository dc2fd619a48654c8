"""The door for Agentomics-ML datasets."""
