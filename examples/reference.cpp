// Runs an exported model under OpenVINO, and compares its outputs with a case that `export` wrote.
//
//   reference model.onnx model.reference/0
//
// On a line, the pixels would come from the camera: row by row, grey or RGB, as they are.

#include <cmath>
#include <fstream>
#include <iostream>
#include <openvino/runtime/core.hpp>
#include <sstream>

// A NumPy file: one line of header, which holds the shape in brackets, and then the values.
ov::Tensor read_array(const std::string& path, ov::element::Type type) {
    std::ifstream file(path, std::ios::binary);
    std::string header;
    if (!std::getline(file.ignore(10), header)) throw std::runtime_error("cannot read " + path);
    std::istringstream lengths(header.substr(header.find('(') + 1));
    ov::Shape shape;
    for (size_t length; lengths >> length; lengths.ignore()) shape.push_back(length);
    ov::Tensor array(type, shape);
    if (!file.read(static_cast<char*>(array.data()), array.get_byte_size())) throw std::runtime_error("too short: " + path);
    return array;
}

int main(int count, char** arguments) try {
    if (count != 3) throw std::runtime_error("usage: reference MODEL.onnx CASE");
    const std::string folder = arguments[2];

    ov::Core core;
    const auto model = core.read_model(arguments[1]);
    auto request = core.compile_model(model, "CPU", ov::hint::inference_precision(ov::element::f32)).create_infer_request();
    request.set_input_tensor(read_array(folder + "/pixels.npy", model->input().get_element_type()));
    request.infer();

    const auto metadata = [&](const char* key) { return model->get_rt_info<std::string>("framework", key); };
    const bool inspects = metadata("kind") == "inspector";
    if (inspects) {
        const float score = request.get_tensor("score").data<float>()[0];
        const bool inspectable = request.get_tensor("inspectable").data<float>()[0] > 0;
        const bool rejected = score > std::stod(metadata("threshold"));
        std::cout << (!inspectable ? "cannot_inspect" : rejected ? "defect" : "ok") << ", score " << score << "\n";
    }

    bool agrees = true;
    for (const std::string name : {"score", "inspectable", "masks", "boxes", "scores", "familiarity", "similarity"}) {
        const std::string path = folder + "/" + name + ".npy";
        if (!std::ifstream(path) && name != (inspects ? "score" : "scores")) continue;
        auto ours = request.get_tensor(name), theirs = read_array(path, ov::element::f32);
        bool same = ours.get_shape() == theirs.get_shape();
        for (size_t i = 0; same && i < ours.get_size(); ++i) {
            const float given = ours.data<float>()[i], expected = theirs.data<float>()[i];
            same = std::abs(given - expected) <= 0.01f * std::max(1.0f, std::abs(expected));
        }
        std::cout << name << (same ? ": as the reference\n" : ": differs\n");
        agrees &= same;
    }
    return agrees ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
}
