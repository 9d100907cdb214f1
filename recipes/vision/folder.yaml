# Your own images: give data.path, a folder of root/[parent/]class/image or a table of paths.
extends: text/table
data: {type: folder}
model: {type: huggingface, name: facebook/dinov2-small, frozen: true}
