// The part of libcurl's interface that Larder uses, so that nobody has to install its headers.
//
// Each function has a name of its own, bound to libcurl's symbol. A program may then import <curl/curl.h> as well.

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

typedef struct larder_curl_easy larder_curl_easy;
typedef struct larder_curl_multi larder_curl_multi;
typedef struct larder_curl_list larder_curl_list;

/// CURLMsg
typedef struct {
    int kind;
    larder_curl_easy *easy;
    union { void *unused; int code; } result;
} larder_curl_message;

/// struct curl_waitfd
typedef struct { int descriptor; short events, returned_events; } larder_curl_wait;

/// The start of struct curl_sockaddr
typedef struct { int family, type, protocol; } larder_curl_socket_kind;

int larder_curl_global_init(long flags) __asm__("curl_global_init");
const char *larder_curl_describe(int code) __asm__("curl_easy_strerror");

larder_curl_list *larder_curl_list_append(larder_curl_list *, const char *) __asm__("curl_slist_append");
void larder_curl_list_free(larder_curl_list *) __asm__("curl_slist_free_all");

larder_curl_easy *larder_curl_easy_init(void) __asm__("curl_easy_init");
void larder_curl_easy_cleanup(larder_curl_easy *) __asm__("curl_easy_cleanup");
int larder_curl_easy_pause(larder_curl_easy *, int directions) __asm__("curl_easy_pause");
int larder_curl_easy_setopt(larder_curl_easy *, int option, ...) __asm__("curl_easy_setopt");
int larder_curl_easy_getinfo(larder_curl_easy *, int item, ...) __asm__("curl_easy_getinfo");

larder_curl_multi *larder_curl_multi_init(void) __asm__("curl_multi_init");
int larder_curl_multi_cleanup(larder_curl_multi *) __asm__("curl_multi_cleanup");
int larder_curl_multi_setopt(larder_curl_multi *, int option, ...) __asm__("curl_multi_setopt");
int larder_curl_multi_add(larder_curl_multi *, larder_curl_easy *) __asm__("curl_multi_add_handle");
int larder_curl_multi_remove(larder_curl_multi *, larder_curl_easy *) __asm__("curl_multi_remove_handle");
int larder_curl_multi_perform(larder_curl_multi *, int *running) __asm__("curl_multi_perform");
larder_curl_message *larder_curl_multi_read(larder_curl_multi *, int *remaining) __asm__("curl_multi_info_read");
int larder_curl_multi_wait(larder_curl_multi *, larder_curl_wait *, unsigned count, int milliseconds, int *ready)
    __asm__("curl_multi_wait");

// Swift cannot call variadic functions, so there is a wrapper for each type of argument.

typedef size_t (*larder_curl_on_bytes)(char *bytes, size_t one, size_t count, void *context);
typedef int (*larder_curl_on_seek)(void *context, int64_t offset, int origin);
typedef int (*larder_curl_on_request)(void *context, char *address, char *local_address, int port, int local_port);
typedef int (*larder_curl_on_open)(void *context, int purpose, larder_curl_socket_kind *kind);
typedef int (*larder_curl_on_close)(void *context, int descriptor);

#define LARDER_CURL_SETTER(name, type) \
    static inline int larder_curl_set_##name(larder_curl_easy *easy, int option, type value) { \
        return larder_curl_easy_setopt(easy, option, value); \
    }

LARDER_CURL_SETTER(number, long)
LARDER_CURL_SETTER(size, int64_t)
LARDER_CURL_SETTER(text, const char *)
LARDER_CURL_SETTER(pointer, void *)
LARDER_CURL_SETTER(on_bytes, larder_curl_on_bytes)
LARDER_CURL_SETTER(on_seek, larder_curl_on_seek)
LARDER_CURL_SETTER(on_request, larder_curl_on_request)
LARDER_CURL_SETTER(on_open, larder_curl_on_open)
LARDER_CURL_SETTER(on_close, larder_curl_on_close)

static inline long larder_curl_get_number(larder_curl_easy *easy, int item) {
    long value = 0;
    larder_curl_easy_getinfo(easy, item, &value);
    return value;
}

static inline int larder_curl_multi_set_number(larder_curl_multi *multi, int option, long value) {
    return larder_curl_multi_setopt(multi, option, value);
}

/// Starts OpenSSL with OPENSSL_INIT_NO_ATEXIT, if that is what this libcurl has brought into the process.
static inline void larder_curl_keep_openssl_at_exit(void) {
    int (*start)(uint64_t options, const void *settings) = dlsym(NULL, "OPENSSL_init_crypto");
    if (start) start(0x80000, NULL);
}

/// Foundation's `Thread.name` does not always reach the system.
static inline void larder_curl_name_thread(void) { prctl(PR_SET_NAME, "larder.curl"); }
