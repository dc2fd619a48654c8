"""The library behind the baseline's scripts. It is copied beside them, and imports no fairtrial.

files       which files can be read
inputs      files -> one table, with a row for each id
encoders    a column or two -> blocks of numbers
features    which encoder a column gets, and the scaled matrices
views       the features as one model sees them
models      the model families and their settings
ensemble    training and prediction, for a given recipe
trials      how one model is scored on held-out rows
sample      the rows that there is time for
candidates  the settings that are tried
search      how the recipe is found
budget      how it is fitted into the time for training
"""
