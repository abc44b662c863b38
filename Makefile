BUILD ?= build
LUA_INCDIR ?= /usr/include/lua5.4
CUDA_HOME ?= /usr/local/cuda
CFLAGS ?= -O2 -g
SOURCES := $(wildcard src/model/*.c src/sass/*.c src/cuda/*.c src/bind/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
FLAGS := -std=c11 -fPIC -fvisibility=hidden -Wall -Wextra -Wshadow -MMD -D_DEFAULT_SOURCE -Isrc \
  -isystem $(LUA_INCDIR) -isystem $(CUDA_HOME)/include -DGX_HAVE_CUDA -DGX_CUDA_HOME='"$(CUDA_HOME)"'

all: $(BUILD)/gpuexec/core.so

$(BUILD)/gpuexec/core.so: $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared $(LDFLAGS) -o $@ $^ -lm -ldl

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -c -o $@ $<

test: all
	LUA_CPATH='$(BUILD)/?.so;$(or $(LUA_CPATH),;)' lua5.4 $$(command -v busted) --ignore-lua $(SPECS)

.PHONY: all test
-include $(OBJECTS:.o=.d)
