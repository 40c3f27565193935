/* The ChatML format, in which each turn is <|im_start|>ROLE\nTEXT<|im_end|>\n. */
#ifndef EXAMPLES_CHAT_H
#define EXAMPLES_CHAT_H

#include "tokenizer.h"

/* Appends the system's turn, the user's, and the start of the assistant's, which the token *end will close. With
 * `system` NULL, the first is what the folder's template has, if anything. Complains of any other format. */
bool tokenize_chat(const tokenizer *t, const char *folder, const char *system, const char *user, token_list *tokens,
                   int32_t *end);

#endif
