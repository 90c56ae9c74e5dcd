oneside_unit_test(heap SOURCES heap_test.cpp LIBRARIES oneside_heap)
