// A plugin that uses everything that a home can store for one: state, diffs, a secret and commands.

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <toolpen.h>

static int64_t increment(tp_scope scope) {
    const tp_value *stored = tp_state_get(scope, "count");
    int64_t count = (stored ? stored->integer : 0) + 1;
    tp_state_set(scope, "count", tp_new_integer(count));
    return count;
}

static tp_status count(const tp_value *arguments) {
    return tp_reply("%" PRId64, increment(tp_boolean(arguments, "session") ? TP_SESSION : TP_DURABLE));
}

static tp_status read_file(const tp_value *arguments) {
    char line[256];
    FILE *file = fopen(tp_string(arguments, "path"), "r");
    if (!file || !fgets(line, sizeof line, file)) return tp_fail("%s", strerror(errno));
    return tp_reply("%s", line);
}

static tp_status write_file(const tp_value *arguments) {
    FILE *file = fopen(tp_string(arguments, "path"), "w");
    if (!file || fputs(tp_string(arguments, "text"), file) < 0 || fclose(file) != 0)
        return tp_fail("%s", strerror(errno));
    if (tp_boolean(arguments, "count")) increment(TP_DURABLE);
    return tp_reply("written");
}

static tp_status delete_file(const tp_value *arguments) {
    if (remove(tp_string(arguments, "path")) != 0) return tp_fail("%s", strerror(errno));
    return tp_reply("deleted");
}

static tp_status fetch(const tp_value *arguments) {
    tp_response response = tp_fetch((tp_request){.url = tp_string(arguments, "url")});
    if (response.error) return tp_fail("%s", response.error);
    return tp_reply_bytes("text/plain", response.body, response.body_length);
}

static tp_status touch(const tp_value *arguments) {
    tp_command command = {.argv = TP_STRINGS("touch", tp_string(arguments, "path")), .write = true};
    tp_answer output = tp_process_run(command);
    return output.error ? tp_fail("%s", output.error) : tp_reply("touched");
}

static const tp_field PATH[] = {{"path", TP_STRING, .description = "The file."}, {0}};

const tp_plugin toolpen_plugin = {
    .version = "1.0.0",
    .tools = TP_TOOLS(
        {"count", "Adds one to a counter.", .run = count,
         .arguments = TP_FIELDS({"session", TP_BOOLEAN, .description = "Use the session's.", .optional = true})},
        {"read", "Reads a file's first line.", .run = read_file, .arguments = PATH,
         .capabilities = TP_STRINGS("read:{path}")},
        {"write", "Writes a text file.", .run = write_file, .capabilities = TP_STRINGS("write:{path}"),
         .arguments = TP_FIELDS({"path", TP_STRING, .description = "The file."},
                                {"text", TP_STRING, .description = "Its text."},
                                {"count", TP_BOOLEAN, .description = "Also count.", .optional = true})},
        {"delete", "Deletes one file.", .run = delete_file, .arguments = PATH,
         .capabilities = TP_STRINGS("write:{path}")},
        {"fetch", "Gets a URL with a secret.", .run = fetch, .capabilities = TP_STRINGS("net:{url}", "secret:TOKEN"),
         .arguments = TP_FIELDS({"url", TP_STRING, .description = "The address."})},
        {"touch", "Runs `touch` on a file.", .run = touch, .arguments = PATH,
         .capabilities = TP_STRINGS("exec:touch", "write:out")}),
};
