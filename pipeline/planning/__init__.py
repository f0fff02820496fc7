"""Working out what a run has to do, before anything is written. Start at `planner.py`.

These words have one meaning throughout:

    source       a folder, table, archive or list that the user has named
    part         one folder or one file of a source: the unit that is skipped if unchanged
    row          one image as a source lists it now
    listing      the stored form of a row. An image's record has one for each source that lists it
    location     the file that a row or listing names, whichever source it is from
    stamp        a cheap sign of change, such as a file's size and modification time
    content      the hash of an image's bytes
    fingerprint  a hash of a whole listing. A row with a stored fingerprint has not changed
    outdated     said of an image whose point in some collection is missing or not current
"""
