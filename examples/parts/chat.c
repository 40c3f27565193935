#include "chat.h"

#include "command.h"
#include "folder.h"

#include <stdlib.h>
#include <string.h>

/* A template is a program in Jinja. These parts make up the two that are recognised, with and without a default
 * system message. */
static const char loop[] = "{% for message in messages %}",
                  before_default[] = "{% if loop.first and messages[0]['role'] != 'system' %}{{ '<|im_start|>system\n",
                  after_default[] = "<|im_end|>\n' }}{% endif %}",
                  turns[] = "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>' + '\n'}}"
                            "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

static bool skip(char **text, const char *part)
{
    const bool is_there = strncmp(*text, part, strlen(part)) == 0;
    *text += is_there ? strlen(part) : 0;
    return is_there;
}

/* Any default system message is left as a string inside the template. */
static bool recognise(char *template, const char **system)
{
    if (!skip(&template, loop))
        return false;
    if (skip(&template, before_default)) {
        *system = template;
        char *end = template += strcspn(template, "<'\\");
        if (!skip(&template, after_default))
            return false;
        *end = '\0';
    }
    return skip(&template, turns) && (!*template || strcmp(template, "\n") == 0);
}

/* *template stays NULL if the folder has none. */
static bool read_template(const char *folder, char **template)
{
    if (folder_has(folder, "chat_template.jinja")) {
        const file_path path = path_in_folder(folder, "chat_template.jinja");
        size_t length = 0;
        *template = read_whole_file(path.text, &length);
        return *template != NULL;
    }
    if (!folder_has(folder, "tokenizer_config.json"))
        return true;
    json_t *root = read_json(folder, "tokenizer_config.json");
    if (!root)
        return false;
    const char *text = json_string_value(setting(root, "chat_template"));
    *template = text ? strdup(text) : NULL;
    json_decref(root);
    return *template || complain("tokenizer_config.json has no single chat_template; see --raw");
}

/* The role and the text are tokenized as one, since a word may span both. */
static bool append_turn(const tokenizer *t, const int32_t marks[2], const char *role, const char *text,
                        token_list *tokens)
{
    char *turn = NULL;
    if (asprintf(&turn, "%s\n%s", role, text ? text : "") < 0)
        return complain("out of memory");
    const bool ok = append_token(tokens, marks[0]) && tokenize(t, turn, strlen(turn), tokens) &&
                    (!text || (append_token(tokens, marks[1]) && tokenize(t, "\n", 1, tokens)));
    free(turn);
    return ok;
}

bool tokenize_chat(const tokenizer *t, const char *folder, const char *system, const char *user, token_list *tokens,
                   int32_t *end)
{
    const int32_t marks[] = {find_added_token(t, "<|im_start|>"), find_added_token(t, "<|im_end|>")};
    if (marks[0] == NO_TOKEN || marks[1] == NO_TOKEN)
        return complain("the tokenizer lacks <|im_start|> or <|im_end|>, and the only chat format implemented is "
                        "ChatML; see --raw");
    *end = marks[1];
    char *template = NULL;
    const char *usual = NULL;
    bool ok = read_template(folder, &template) && (!template || recognise(template, &usual) ||
                                                   complain("this chat_template is not implemented; see --raw"));
    system = system ? system : usual;
    ok = ok && (!system || append_turn(t, marks, "system", system, tokens)) &&
         append_turn(t, marks, "user", user, tokens) && append_turn(t, marks, "assistant", NULL, tokens);
    free(template);
    return ok;
}
