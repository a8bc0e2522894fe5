"""The steps of an epoch, as the driver takes them: shard, train, mix and validate.

Each takes and returns handles to files in the work folder. A step that is taken again finds its tasks' results.
"""
