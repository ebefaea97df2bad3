tacho_test(model_test SOURCES args_test.cc PRIVATE tacho_model)
