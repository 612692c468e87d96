// A small plugin whose reply names its version. `make` builds it once for each VERSION.

#include <stdio.h>
#include <toolpen.h>

static tp_status read_file(const tp_value *arguments) {
    char line[256];
    FILE *file = fopen(tp_string(arguments, "path"), "r");
    if (!file || !fgets(line, sizeof line, file)) return tp_fail("the file cannot be read");
    return tp_reply("version %d read %s", VERSION, line);
}

const tp_plugin toolpen_plugin = {
    .version = VERSION == 1 ? "1.0.0" : "2.0.0",
    .tools = TP_TOOLS({"read", "Reads a file's first line.", .run = read_file,
                       .capabilities = TP_STRINGS("read:{path}"),
                       .arguments = TP_FIELDS({"path", TP_STRING, .description = "The file."})}),
};
