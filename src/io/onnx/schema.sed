# Gives the generated names our prefix, and the schema of ONNX 1.12 the later fields that we read, if it lacks them.
s/\npackage onnx;/\npackage nde_onnx;/
/string overload = /!s/\nmessage NodeProto \{/& optional string overload = 8;/
/string overload = 13/!s/\nmessage FunctionProto \{/& optional string overload = 13;/
/AttributeProto attribute_proto = /!s/\nmessage FunctionProto \{/& repeated AttributeProto attribute_proto = 11;/
