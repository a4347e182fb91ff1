#include "ipc/cli/ctl/confinement.h"

#include <cap-ng.h>

#include "ipc/cli/ctl/grid.h"

typedef const char *bit_name_fn(unsigned bit);

static const char *layer_name(unsigned bit)
{
	static const char *const names[] = {
		"own_user", "no_capabilities", "no_new_privs", "rlimits", "seccomp", "landlock",
	};

	return NAME_OF(names, bit);
}

static const char *capability_name(unsigned bit)
{
	const char *name = capng_capability_to_name(bit);

	return name ? name : "unknown";
}

static struct text bits_text(uint64_t bits, bit_name_fn *name_of_bit)
{
	struct text list = {0};

	for (unsigned bit = 0; bits; bit++, bits >>= 1)
		if (bits & 1)
			text_append(&list, ",", "%s", name_of_bit(bit));
	return list;
}

static void json_add_bits(json_object *object, const char *name, uint64_t bits,
			  bit_name_fn *name_of_bit)
{
	json_object *list = json_add_array(object, name);

	for (unsigned bit = 0; bits; bit++, bits >>= 1)
		if (bits & 1)
			json_add_text(list, NULL, name_of_bit(bit));
}

struct text sandbox_text(uint32_t layers)
{
	return bits_text(layers, layer_name);
}

void json_add_sandbox(json_object *object, uint32_t layers)
{
	json_add_bits(object, "sandbox", layers, layer_name);
}

static void grid_add_process(struct grid *grid, const char *name,
			     const struct admin_process *process)
{
	grid_add(grid, "%s", name);
	grid_add_number(grid, process->pid, true);
	grid_add_number(grid, process->uid, true);
	grid_add(grid, "%s", bits_text(process->capabilities, capability_name).text);
	grid_add(grid, "%s", sandbox_text(process->layers).text);
}

void print_processes(const struct admin_daemon *daemon)
{
	struct grid grid;

	grid_open(&grid, "PROCESS >PID >UID CAPABILITIES SANDBOX");
	grid_add_process(&grid, "monitor", &daemon->monitor);
	grid_add_process(&grid, "broker", &daemon->broker);
	putchar('\n');
	grid_close(&grid, stdout);
}

void json_add_process(json_object *parent, const char *name, const struct admin_process *process)
{
	json_object *object = json_add_object(parent, name);

	json_add_number(object, "pid", process->pid);
	json_add_number(object, "uid", process->uid);
	json_add_sandbox(object, process->layers);
	json_add_bits(object, "capabilities", process->capabilities, capability_name);
}
