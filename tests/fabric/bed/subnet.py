"""The probe counters and the mute ports, in the file that subnet.h describes."""
import array

HOST_SLOTS = 30001
IS_MUTE_AT = 4 * HOST_SLOTS


def probes_at(directory, hosts):
    counts = array.array("I")
    with open(f"{directory}/subnet", "rb") as file:
        counts.fromfile(file, hosts + 1)
    return dict(enumerate(counts[1:], 1))


def set_mute(directory, first, count, is_mute):
    with open(f"{directory}/subnet", "r+b") as file:
        file.seek(IS_MUTE_AT + first)
        file.write(bytes([is_mute]) * count)
