"""Images as stimuli.

`listing` and `directories` find the files and their categories. `decoding` and `arrays` load one
image, and `stacking` converts a set to one array, with the decisions of `intensity`, `sizes` and
`background`. `reading` builds a task's contents. `fragments` reads an image that is to be
completed, and `writing` converts examples back to images.
"""
