#!/bin/sh
# Counts the cases that skip_without() listed in the file $1.
if [ -s "$1" ]; then
    printf '\nSkipped cases:\n'
    sort "$1" | uniq -c
fi
